"""What the ledger asks of an adapter. One reader or writer serves one entity."""

import datetime as dt
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Protocol, runtime_checkable

from pydantic import Field, HttpUrl, field_validator

from ledger.bill import Bill, Coding
from ledger.erp.records import ErpBill, Job, Order, Receipt, Vendor
from ledger.values import Value


class Unreadable(Exception):
    """The ERP gave no usable answer. Says why, in words fit for a page. Proves nothing."""

    retry_after: float | None = None  # seconds, if the ERP asked for a pause


class Settings(Value):
    """One destination. An adapter that needs more subclasses this."""

    no_void: ClassVar[str] = ""  # why this ERP cannot void a bill, if it cannot
    # Settings that change how a write travels. A contract report counts only where they are equal.
    write_path: ClassVar[tuple[str, ...]] = ()

    adapter: str
    url: str
    secret_env: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")] | None = None
    timeout_seconds: Annotated[float, Field(gt=0, le=3600)] = 30
    settle_seconds: Annotated[float, Field(ge=0, le=7 * 86400)] = 900
    unique_key: bool = False
    key_retention_seconds: Annotated[int, Field(gt=0)] | None = None
    max_concurrency: Annotated[int, Field(ge=3, le=256)] = 8  # one each to send, look and scan
    test: bool = False  # a test environment: the only kind that `erpcontrol contract` writes to

    @field_validator("url")
    @classmethod
    def _an_address_without_secrets(cls, url: str) -> str:
        address = HttpUrl(url)
        if address.username or address.password or address.query or address.fragment:
            raise ValueError("Give the address alone; name its secret in secret_env.")
        return str(address).rstrip("/")

    def secret(self) -> str:
        if self.secret_env is None:
            return ""
        if secret := os.environ.get(self.secret_env, "").strip():
            return secret
        raise Unreadable(f"The environment variable {self.secret_env} is not set.")

    def stored_number(self, number: str) -> str:
        """An invoice number as this ERP spells it, so that the reviewer approves that spelling."""
        return number

    def address(self, entity: str) -> str:
        """All that decides whose books a write lands in. Fixed while operations are open."""
        return f"{self.adapter} {self.url}"


class Reader(Protocol):
    """Has no effect on the ERP. None means "no such record"; silence raises `Unreadable`.

    A list of bills holds void ones and drafts too, but never a draft that the ERP made itself
    and nobody has touched. An order line's `billed` counts the same bills, less the void ones.
    """

    def vendor(self, vendor_id: str) -> Vendor | None: ...

    def vendors(self, search: str) -> list[Vendor]:
        """Vendors whose id, name or tax id matches, for a person to choose from."""

    def order(self, order_id: str) -> Order | None: ...

    def receipts(self, order_id: str) -> list[Receipt]: ...

    def bill(self, bill_id: str) -> ErpBill | None: ...

    def bills_from(self, vendor_id: str) -> list[ErpBill]: ...

    def bills_marked(self, write_key: str) -> list[ErpBill]: ...

    def bills_changed(self, since: dt.datetime) -> list[ErpBill]: ...

    def job(self, job_id: str) -> Job | None: ...

    def jobs(self, operation: str) -> list[Job]: ...

    def prove_access(self, vendor_id: str) -> None:
        """Reads something known to exist, or raises: lost rights look like an empty result."""

    def obstacles(self, bill: Bill, own_draft: str | None = None) -> list[str]:
        """Why this ERP could not hold the bill exactly as it is, a sentence each."""

    def coding(self, bill: Bill, today: dt.date) -> Coding | None:
        """For a bill with no obstacle, from its orders and the destination's mapping.

        It is asked again before the write, with the approved posting date as `today`, and any
        other answer blocks. So it holds nothing that a sibling bill or a new receipt changes.
        """


@runtime_checkable
class Streams(Protocol):
    """A reader may add this, so that a scan need not hold a busy hour's bills all at once."""

    def each_bill_changed(self, since: dt.datetime) -> Iterator[ErpBill]: ...


class Stamp(Value):
    """The ERP's own version of a record, as just read."""

    type: Literal["vendor", "order"]
    id: str
    version: str


class Write(Value):
    """One claimed attempt: the stored command's bill, and the marks that it must carry."""

    bill: Bill
    coding: Coding | None = None
    write_key: str
    operation: str
    digest: str
    stamps: tuple[Stamp, ...] = ()
    seen_twins: tuple[str, ...] = ()  # ids of look-alike bills that a reviewer has passed


class Reply(Value):
    """What one send proves.

    done         the ERP says it acted; `id` is the bill to read back
    queued       `id` is a job
    refused      a reply that this ERP gives only when it wrote nothing
    not_started  no connection, or a documented throttle
    unknown      everything else
    """

    outcome: Literal["done", "queued", "refused", "not_started", "unknown"]
    id: str | None = None
    message: str = ""  # for a person
    raw: str = ""  # as the ERP sent it, less secrets
    retry_after: float | None = None  # seconds, if the ERP asked for a pause


class Writer(Protocol):
    """Each method makes at most one call with an effect on the bill, and never repeats it.

    Only `ledger.writing.dispatch` holds one, and calls it inside the claim's `deadline`; and
    `ledger.contract.sending`, on a destination marked `test`.
    """

    def create(self, write: Write) -> Reply:
        """Creates the bill, or where the ERP needs two calls, its draft."""

    def post(self, write: Write, draft: ErpBill) -> Reply:
        """Posts our draft, which has just been read back and found equal."""

    def discard(self, draft: ErpBill) -> Reply:
        """Removes our draft. Must never touch a posted bill."""

    def void(self, bill: ErpBill, operation: str, digest: str) -> Reply:
        """Voids a posted bill."""


@dataclass(frozen=True)
class Adapter:
    """`reader` and `writer` take this adapter's own settings and an entity's code."""

    settings: type[Settings]
    reader: Callable[[Any, str], Reader]
    writer: Callable[[Any, str], Writer]
