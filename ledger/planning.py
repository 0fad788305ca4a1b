"""Expressions that change no result, only how PostgreSQL goes about finding it."""

from typing import Any

from django.db.models import BooleanField, Func
from django.db.models.lookups import In


class Among(In):  # type: ignore[type-arg]  # generic only in the stubs
    """`IN (subquery)`, with the subquery run first: inside an OR, it would otherwise scan."""

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        column, own = self.process_lhs(compiler, connection)
        subquery, its = self.process_rhs(compiler, connection)
        return f"{column} = ANY(ARRAY{subquery})", (*own, *its)


class Unindexed(Func):
    """Its argument's value, for which the planner sees no index and no statistics."""

    template = "(%(expressions)s)"
    arity = 1

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return self.as_sql(compiler, connection, template="GREATEST(%(expressions)s)")


class Recheck(Unindexed):
    """A condition on rows that another has found, which must not sway the choice of an index."""

    output_field = BooleanField()
