"""The options of `read_events`, checked once. They can be sent to other machines."""

from dataclasses import astuple, dataclass
from types import SimpleNamespace
from typing import Any

from i2v.errors import InputError
from i2v.events.items import ItemEncoder, ItemMap
from i2v.events.rows import Log, Roles
from i2v.events.settings import Rules, as_list, microseconds
from i2v.events.table import Request, Table

_DEFAULT_GAP = "30m"
_NEEDS = {  # the options that need each column
    "time": ("since", "until", "min_dwell", "max_span", "time_format", "gap"),
    "event": ("purchase", "keep_events"),
    "user": ("max_user_events", "gap"),
}


@dataclass(frozen=True)
class Reading:
    roles: Roles
    request: Request
    rules: Rules
    span: int | None  # microseconds
    time_format: str | None
    period: tuple[Any, Any]
    keep_events: list[Any]
    purchase: list[Any]
    exclude_items: list[Any]
    item_map: ItemMap | None

    @classmethod
    def of(cls, given: SimpleNamespace) -> "Reading":
        """`given` has every argument of `read_events`."""
        if given.session is None and given.user is None:
            raise InputError("name the session column, the user column or both (--session, --user)")
        values = vars(given) | ({"gap": None} if given.gap == _DEFAULT_GAP else {})
        for column, options in _NEEDS.items():
            for option in options:
                if values[column] is None and values[option] is not None:
                    raise InputError(
                        f"{option} needs the {column} column: name it with {column}= (--{column})"
                    )
        rules = Rules(
            gap=microseconds(given.gap, "gap"),
            baskets=None if given.baskets == "auto" else given.baskets,
            collapse_repeats=given.collapse_repeats,
            min_dwell=microseconds(given.min_dwell, "min_dwell"),
            min_length=given.min_length,
            max_length=given.max_length,
            max_rate=given.max_rate if given.drop_bots else None,
            max_steps=given.max_steps if given.drop_bots else None,
            max_repeats=given.max_repeats if given.drop_bots else None,
            max_user_events=given.max_user_events,
        )
        roles = Roles(given.item, given.session, given.user, given.time, given.event, given.category)
        names = [name for name in astuple(roles) if name is not None]
        ids = [name for name in (roles.item, roles.session, roles.user) if name is not None]
        return cls(
            roles,
            Request(names, ids, given.where, given.separator, given.encoding, given.quoted, time=roles.time),
            rules,
            microseconds(given.max_span, "max_span"),
            given.time_format,
            (given.since, given.until),
            as_list(given.keep_events),
            as_list(given.purchase),
            as_list(given.exclude_items),
            given.item_map,
        )

    def log(self, table: Table) -> Log:
        log = Log(table, self.roles, self.time_format)
        log.keep_period(*self.period)
        log.use_event_types(self.keep_events, self.purchase)
        log.keep_where(self.request)
        return log

    def encoder(self, integers: frozenset[str] = frozenset()) -> ItemEncoder:
        return ItemEncoder(self.exclude_items, self.item_map, integers)
