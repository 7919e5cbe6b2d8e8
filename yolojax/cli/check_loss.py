"""`yolojax check-loss`"""

from dataclasses import dataclass

import msgspec
import tyro

from yolojax import process
from yolojax.errors import InputError
from yolojax.loss_names import SHIPPED, parse_loss


@dataclass(frozen=True, kw_only=True)
class CheckLoss:
    """Test a box loss in seconds, and describe how it behaves. Exits with 1 if it fails."""

    losses: tyro.conf.Positional[tuple[str, ...]]
    """FILE.py:FUNCTION, or a shipped name."""
    shipped: bool = False
    """Check every shipped loss too."""
    json: bool = False
    """Print the result as one JSON object."""

    def execute(self) -> int:
        if not (names := [*self.losses, *(SHIPPED if self.shipped else ())]):
            raise InputError("Name a loss, as FILE.py:FUNCTION or by its shipped name.")
        specs = list(map(parse_loss, names))
        process.tune_for_jax()
        from yolojax.lab.checks import check_loss

        reports = {}
        for name, spec in zip(names, specs, strict=True):
            reports[name] = check_loss(spec)
            if not self.json:
                print(reports[name], flush=True)
        if self.json:
            records = {name: report.as_record() for name, report in reports.items()}
            print(msgspec.json.encode(records).decode())  # It writes NaN as null.
        return 0 if all(report.passed for report in reports.values()) else 1
