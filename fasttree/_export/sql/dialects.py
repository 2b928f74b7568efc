"""The names that `to_sql` takes."""

from . import convert

DIALECTS = {name: name for name in convert.DIALECTS}
