"""The reports of the calls that change a model's layers."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping


def lines_by_outcome(outcomes: Mapping[str, list[str]], first: str) -> Iterator[str]:
    """A line for each outcome. Layers that differ only in their numbers are named once."""
    for outcome in sorted(outcomes, key=lambda outcome: outcome != first):
        alike = defaultdict(list)
        for name in outcomes[outcome]:
            alike[re.sub(r"(?<=\.)\d+(?=\.)", "*", name)].append(name)
        names = (x[0] if len(x) == 1 else f"{form} ({len(x)})" for form, x in alike.items())
        yield f"  {outcome}: {', '.join(names)}"
