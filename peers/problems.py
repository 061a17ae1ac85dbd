"""The optimisers' test problems, each on the unit cube. All objectives are minimised.

That of a `Problem` returns its objectives and then its constraints, which hold where they are at most 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import cos, exp, pi, sin, sqrt

Values = list[float]


@dataclass(frozen=True)
class Problem:
    function: Callable[[Values], Values]
    dimensions: int
    constraints: int
    budget: int
    least: float = 0.0
    reference: tuple[float, ...] = ()  # with several objectives
    steps: tuple[int, ...] = ()  # into which each of the first dimensions is cut


def branin(u: Values) -> float:
    x, y = 15 * u[0] - 5, 15 * u[1]
    return (y - 5.1 / (4 * pi**2) * x**2 + 5 / pi * x - 6) ** 2 + 10 * (1 - 1 / (8 * pi)) * cos(x) + 10


def hartmann(rates: list[Values], centres: list[Values]) -> Callable[[Values], float]:
    def well(u: Values, i: int) -> float:
        return exp(-sum(rate * (x - 1e-4 * centre) ** 2 for x, rate, centre in zip(u, rates[i], centres[i], strict=True)))

    return lambda u: -sum(depth * well(u, i) for i, depth in enumerate([1, 1.2, 3, 3.2]))


hartmann_3 = hartmann(
    [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
    [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
)
hartmann_6 = hartmann(
    [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]],
    [[1312, 1696, 5569, 124, 8283, 5886], [2329, 4135, 8307, 3736, 1004, 9991], [2348, 1451, 3522, 2883, 3047, 6650], [4047, 8828, 8732, 5743, 1091, 381]],
)


def gramacy(u: Values) -> Values:
    x, y = u
    return [x + y, 1.5 - x - 2 * y - 0.5 * sin(2 * pi * (x * x - 2 * y)), x * x + y * y - 1.5]


def hartmann_in_a_ball(u: Values) -> Values:
    return [hartmann_6(u), sqrt(sum(x * x for x in u)) - 1]


def hidden_hartmann(u: Values) -> Values:
    return [hartmann_6(u[3:50:9])]


def spring(u: Values) -> Values:
    wire, coil, turns = 0.01 + 0.99 * u[0], 0.01 + 0.99 * u[1], 0.01 + 19.99 * u[2]
    deflection = 1 - coil**3 * turns / (71785 * wire**4)
    shear = (4 * coil**2 - wire * coil) / (12566 * wire**3 * (coil - wire)) + 1 / (5108 * wire**2) - 1 if coil != wire else 100
    surge = 1 - 140.45 * wire / (turns * coil**2)
    return [wire**2 * coil * (turns + 2), *(min(excess, 100) for excess in (deflection, shear, surge, (wire + coil) / 1.5 - 1))]


def vessel(u: Values) -> Values:
    shell, head, radius, length = round(160 * u[0]) / 16, round(160 * u[1]) / 16, 10 + 40 * u[2], 150 + 50 * u[3]
    cost = 0.6224 * shell * radius * length + 1.7781 * head * radius**2 + 3.1661 * shell**2 * length + 19.84 * shell**2 * radius
    volume = pi * radius**2 * length + 4 * pi * radius**3 / 3
    return [cost, 0.0193 * radius - shell, 0.00954 * radius - head, 1296000 - volume, length - 240]


def branin_currin(u: Values) -> Values:
    x, y = u
    ratio = (2300 * x**3 + 1900 * x**2 + 2092 * x + 60) / (100 * x**3 + 500 * x**2 + 4 * x + 20)
    return [branin(u), (1 - exp(-1 / (2 * y)) if y else 1) * ratio]


def branin_currin_in_a_disc(u: Values) -> Values:
    return [*branin_currin(u), (15 * u[0] - 7.5) ** 2 + (15 * u[1] - 7.5) ** 2 - 50]


def dtlz2(u: Values) -> Values:
    radius = 1 + sum((x - 0.5) ** 2 for x in u[1:])
    return [radius * cos(pi * u[0] / 2), radius * sin(pi * u[0] / 2)]


def vehicle(u: Values) -> Values:
    a, b, c, d, e = (1 + 2 * x for x in u)
    mass = 1640.2823 + 2.3573285 * a + 2.3220035 * b + 4.5688768 * c + 7.7213633 * d + 4.4559504 * e
    jolt = 6.5856 + 1.15 * a - 1.0427 * b + 0.9738 * c + 0.8364 * d - 0.3695 * a * d + 0.0861 * a * e + 0.3628 * b * d
    jolt += -0.1106 * a * a - 0.3437 * c * c + 0.1764 * d * d
    intrusion = -0.0551 + 0.0181 * a + 0.1024 * b + 0.0421 * c - 0.0073 * a * b + 0.024 * b * c - 0.0118 * b * d
    intrusion += -0.0204 * c * d - 0.008 * c * e - 0.0241 * b * b + 0.0109 * d * d
    return [mass, jolt, intrusion]


PROBLEMS = {
    "Gramacy": Problem(gramacy, 2, 2, 50, least=0.599788052),
    "Hartmann-6 in a ball": Problem(hartmann_in_a_ball, 6, 1, 50, least=-3.32236801141552),
    "Spring": Problem(spring, 3, 4, 50, least=0.012665233),
    "Pressure vessel": Problem(vessel, 4, 4, 50, least=6059.714335, steps=(160, 160)),
    "Branin-Currin": Problem(branin_currin, 2, 0, 30, reference=(18, 6)),
    "Branin-Currin in a disc": Problem(branin_currin_in_a_disc, 2, 1, 30, reference=(80, 12)),
    "DTLZ2": Problem(dtlz2, 6, 0, 40, reference=(1.1, 1.1)),
    "Vehicle safety": Problem(vehicle, 5, 0, 30, reference=(1864.72022, 11.81993945, 0.2903999384)),
    "Hartmann-6 in 50 dimensions": Problem(hidden_hartmann, 50, 0, 150, least=-3.32236801141552),
}
