"""Every smoothing method's name, options and properties. All else asks here, and tests no name.

A new method is an entry in METHODS and a module beside this one, whose `estimator` takes a
`Setting` and gives an `Estimator` (see `interpolation.py`). `--help` reads this file, so it
imports nothing heavy.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tallygram.errors import TallygramError, check_choice

Options = Mapping[str, Any]


@dataclass(frozen=True)
class Option:
    name: str
    default: Any  # a float, or a tuple of them
    help: str
    is_valid: Callable[[Any], bool]
    refusal: str  # {} stands for the value


@dataclass(frozen=True)
class Method:
    name: str
    label: str
    # The module that estimates it; none if its numbers come from elsewhere.
    module: str | None = None
    options: tuple[Option, ...] = ()
    # After every history, seen or not.
    sums_to_one: bool = True
    gives_probabilities: bool = True
    # A method of plain relative frequencies has no back-offs. It pays this log10 for every step
    # down, worked out from its options, and takes an unknown word as seen this often.
    step_charge: Callable[[Options], float] | None = None
    unknown_count: int = 0
    # Whether held-out text can fit how much the missing counts weigh.
    is_tunable: bool = False
    # Whether a model without its longest n-grams differs from one built at the lower order.
    lower_orders_differ: bool = False

    @property
    def has_arpa_form(self) -> bool:
        """ARPA cannot charge for a history that has no row. Only these models mix, too."""
        return self.step_charge is None

    @property
    def is_direct(self) -> bool:
        """Whether look-ups in a store can answer it, with no build."""
        return self.step_charge is not None

    def own(self, options: Options) -> dict[str, Any]:
        """Its own options, as given or by default."""
        return {option.name: options.get(option.name, option.default) for option in self.options}


ALPHA = Option(
    "alpha",
    0.4,
    "Stupid backoff's factor.",
    lambda alpha: 0 < alpha <= 1,
    "alpha must be above 0 and at most 1, not {}",
)
DISCOUNT_FALLBACK = Option(
    "discount_fallback",
    (0.5, 1.0, 1.5),
    "Kneser-Ney's discounts where the counts are too few to estimate them.",
    lambda given: len(given) == 3 and all(0 <= d <= k for k, d in enumerate(given, 1)),
    "give three fallback discounts, at most 1, 2 and 3, like 0.5,1,1.5",
)

DEFAULT = Method(
    "kneser-ney",
    "Kneser-Ney",
    "kneser_ney",
    (DISCOUNT_FALLBACK,),
    is_tunable=True,
    lower_orders_differ=True,
)
MLE = Method(
    "mle", "Maximum likelihood", "frequencies", sums_to_one=False, step_charge=lambda _: -math.inf
)
METHODS = {
    method.name: method
    for method in [
        DEFAULT,
        Method("witten-bell", "Witten-Bell", "witten_bell"),
        Method(
            "stupid-backoff",
            "Stupid backoff",
            "frequencies",
            (ALPHA,),
            sums_to_one=False,
            gives_probabilities=False,
            step_charge=lambda options: math.log10(options["alpha"]),
            unknown_count=1,
        ),
        MLE,
    ]
}
OPTIONS = {option.name: option for method in METHODS.values() for option in method.options}

# An ARPA file usually holds Kneser-Ney.
ARPA = Method("arpa", "ARPA", lower_orders_differ=True)
MIXTURE = Method("mixture", "Mixture")
IN_FILES = {**METHODS, ARPA.name: ARPA, MIXTURE.name: MIXTURE}


def chosen(name: str) -> Method:
    """The method that a user asked to smooth counts with."""
    check_choice("smoothing", name, METHODS)
    return METHODS[name]


def described(name: str) -> Method:
    """For any model's `smoothing`. Other kinds of model have names of their own."""
    return IN_FILES.get(name) or Method(name, name)


def checked_options(given: Options) -> dict[str, Any]:
    """Every method's options, as given or by default."""
    for name, value in given.items():
        check_choice("option", name, OPTIONS)
        if not OPTIONS[name].is_valid(value):
            raise TallygramError(OPTIONS[name].refusal.format(value))
    return {name: given.get(name, option.default) for name, option in OPTIONS.items()}
