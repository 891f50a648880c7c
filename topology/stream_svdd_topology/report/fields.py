"""Which fields the last model used, and why it left out the others."""

from collections import Counter
from collections.abc import Collection

from stream_svdd.detector import Scored
from stream_svdd.features.derived import is_derived
from stream_svdd.features.roles import Roles
from stream_svdd.features.table import is_within
from stream_svdd_topology.report.text import short

_MOST_LISTED = 200


def describe_fields(
    last: Scored, roles: Roles, private: Collection[str], led: Counter[str]
) -> dict[str, object]:
    encoder = last.detector.encoder
    types = dict.fromkeys(led, "in earlier models")
    types |= dict.fromkeys(encoder.columns_of, "number")
    types |= {category.name: "category" for category in encoder.categories}
    given = {name: why for name in last.table.columns if (why := _role(name, roles))}
    used = sorted((name for name in types if not is_within(name, private)), key=lambda name: -led[name])
    left_out = [item for item in (given | last.detector.left_out).items() if not is_within(item[0], private)]
    return {
        "used": [{"name": short(n), "type": types[n], "led": led[n]} for n in used[:_MOST_LISTED]],
        "left_out": [{"name": short(name), "why": why} for name, why in left_out[:_MOST_LISTED]],
        "used_count": len(used),
        "left_out_count": len(left_out),
        "private_count": len(private),
    }


def _role(name: str, roles: Roles) -> str | None:
    """What the user said, if it keeps a field out of the model."""
    if name == roles.time:
        return "the clock (--time)"
    if name == roles.entity:
        return "the entity (--entity)"
    if name == roles.label:
        return "the label (--label)"
    if is_derived(name):
        return None
    if is_within(name, roles.ignore):
        return "named by --ignore"
    return "not in the rules' use" if roles.use and not is_within(name, roles.use) else None
