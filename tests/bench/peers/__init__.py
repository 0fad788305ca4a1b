"""The peers' programs, which run in their own environment and import nothing of the product.

Each `on_*` module has `enqueue(bills)`, `work(ready)`, `await_recorded(count)` and `check(count)`.
"""
