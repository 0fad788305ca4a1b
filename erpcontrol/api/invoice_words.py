"""The words and examples with which the API describes a proposal's body."""

EXAMPLE = {
    "entity": "US01",
    "vendor": "V042",
    "invoice": "INV8420",
    "currency": "USD",
    "date": "2026-09-01",
    "total": "8420.00",
    "rationale": "The supplier's letter of 12 August announces a surcharge.",
    "lines": [
        {
            "order": "PO17",
            "order_line": "1",
            "description": "Bracket",
            "quantity": "100",
            "unit_price": "84.20",
            "amount": "8420.00",
        }
    ],
}

FIELDS = {
    "Invoice": {
        "entity": "The code of the legal company that is billed.",
        "vendor": "The vendor's id in the ERP.",
        "kind": "Both kinds have positive amounts.",
        "invoice": "The supplier's own number, exactly as printed.",
        "currency": "Its ISO 4217 code. An amount finer than it allows is refused.",
        "date": "The invoice's date.",
        "due_date": "When it is to be paid.",
        "total": "Lines + freight - discount + tax + rounding.",
        "tax": "All the tax in the total.",
        "freight": "Net of tax, if it is not a line.",
        "discount": "An amount off the whole invoice.",
        "rounding": "What was added to round the total. It may be negative.",
        "bank_account": "As printed. It is compared with the vendor's, and never written.",
        "lines": "As the supplier printed them.",
        "rationale": "What you found. The reviewer sees it as a claim.",
        "revises": "To change a case: the `digest` of the proposal that this replaces.",
        "after": "Ids of proposals whose bills must be confirmed before this one is sent.",
        "credits": "On a credit note: the `id` of the proposal whose bill it is against.",
    },
    "InvoiceLine": {
        "order": "The purchase order's id. Give it with `order_line`.",
        "order_line": "The id of that order's line.",
        "account": "For a line with no order.",
        "description": "What is billed.",
        "quantity": "It may be negative. 0 corrects a price, and frees no quantity.",
        "unit": "The invoice's own unit, if it names one.",
        "unit_price": "Net of tax, for `price_per` units.",
        "price_per": "How many units the price is for.",
        "discount": "An amount off this line.",
        "amount": "Net of tax and of the line's discount. It may be negative.",
    },
}
