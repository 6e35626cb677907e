"""High-fidelity runs for the refit's tests and benchmarks: real 3D ones, and simulated patients."""

import csv
from dataclasses import dataclass

import numpy as np

from hemocal.circuits.circuit import Circuit
from hemocal.circuits.network import CAPACITANCES, RESISTANCES, Network
from hemocal.circuits.skeleton import network_from_caps
from hemocal.emulators.refit import PROBES, fit_refit
from hemocal.space import Prior, Space
from hemocal.waveforms import INLET, MMHG, Waveforms

DENSITY, VISCOSITY = 1.06, 0.04
ILIACS = {"right": "cap_right_iliac", "left": "cap_aorta_2"}


def inlet_pressures(waves):
    pressure = waves.pressure(INLET)
    return np.column_stack([pressure.min(axis=1), pressure.max(axis=1), pressure.mean(axis=1)])


def at_caps(network, values, step=1):
    """A 0D truth's runs, as a 3D solver gives them: only at the caps, and at every `step`-th time."""
    waves, caps = Circuit(network).solve(values=values), (INLET, *network.outlets)
    series = ({cap: at(cap)[:, ::step].copy() for cap in caps} for at in (waves.pressure, waves.flow))
    return Waveforms(waves.period, *series)


def altered(network, seed, compliance=1.0):
    """Each vessel's and junction's values off by a random factor, and its compliance by `compliance` too."""
    rng = np.random.default_rng(seed)
    inner = {slot: value for slot, value in network.values.items() if slot[0] not in network.kinds}
    medians = {"R": 2.0, "L": 1.2, "s": 3.0, "C": compliance}
    return network.with_values({s: v * medians[s[1][0]] * rng.lognormal(0, 0.4) for s, v in inner.items()})


@dataclass
class Problem:
    """A factor on the resistance of each group of outlets, and one on all capacitances."""

    network: Network
    groups: list
    resistance: tuple = (0.5, 2.0)
    capacitance: tuple = (0.5, 2.0)

    def __post_init__(self):
        ranges = [self.resistance] * len(self.groups) + [self.capacitance]
        self.space = Space({f"x{i}": Prior(*bounds, log=True) for i, bounds in enumerate(ranges)})

    def values(self, x):
        values = {}
        for group, factor in zip(self.groups, x.T, strict=False):
            for outlet in group:
                kind = self.network.kinds[outlet]
                for keys, by in (RESISTANCES[kind], factor), (CAPACITANCES[kind], x[:, -1]):
                    values |= {(outlet, key): by * self.network.values[outlet, key] for key in keys}
        return values

    def measure(self, waves):
        """The inlet's least, greatest and mean pressure, and each group's share of the flow."""
        flows = [sum(map(waves.mean_flow, group)) / waves.mean_flow(INLET) for group in self.groups]
        return np.column_stack([inlet_pressures(waves), *flows])

    def fit(self, x, waves, values=None, seed=0):
        """The correction, and the function from parameters to the `low` that it corrects."""
        probes = self.space.design(PROBES, seed + 1)
        network, correction = fit_refit(
            self.network,
            values or self.values(x),
            waves,
            self.space.coordinates(x),
            self.measure,
            self.space.coordinates(probes),
            self.values(probes),
            seed,
        )
        circuit = Circuit(network)
        return correction, lambda x, values=None: self.measure(circuit.solve(values=values or self.values(x)))


def aortoiliac(data):
    """The 0D model, and the factors (right R, left R, C), values and waveforms of the 18 real 3D runs."""
    network = Network.from_file(data / "aortoiliac/case/solver_0d.json")
    with (data / "aortoiliac/design/design.csv").open() as file:
        rows = list(csv.DictReader(file))
    values = {
        (outlet, key): np.array([float(row[f"{key}_{side}"]) for row in rows])
        for side, outlet in ILIACS.items()
        for key in ("Rp", "C", "Rd")
    }
    tables = [
        np.genfromtxt(data / f"aortoiliac/design/series/{r['name']}.csv", delimiter=",", names=True)
        for r in rows
    ]
    series = np.roll(tables, 1, axis=1)  # the tables end at the period, where waveforms begin
    caps = {"inlet": INLET} | ILIACS
    pressures, flows = ({cap: series[f"3d_{kind}_{side}"] for side, cap in caps.items()} for kind in "pq")
    resistances = [values[outlet, "Rd"] / network.values[outlet, "Rd"] for outlet in ILIACS.values()]
    capacitance = sum(values[o, "C"] for o in network.outlets) / sum(
        network.values[o, "C"] for o in network.outlets
    )
    return network, np.column_stack([*resistances, capacitance]), values, Waveforms(1.07, pressures, flows)


def aortoiliac_skeleton(data, network):
    """The same case as one who has only its 3D files would see it."""
    import pyvista

    faces = {INLET: "cap_aorta"} | {outlet: outlet for outlet in network.outlets}
    folder = data / "aortoiliac/case/mesh-complete/mesh-surfaces"
    caps = {cap: pyvista.read(folder / f"{face}.vtp") for cap, face in faces.items()}
    return network_from_caps(
        network.inflow,
        {outlet: ("RCR", network.blocks[outlet].numbers) for outlet in network.outlets},
        {cap: mesh.area for cap, mesh in caps.items()},
        {cap: mesh.points.mean(axis=0) for cap, mesh in caps.items()},
        DENSITY,
        VISCOSITY,
    )


class Patient:
    """A rigid truth on the anatomy of a 0D model with RCR or resistance outlets. It shares no code with `Circuit`.

    Every R, L and stenosis is off by a random factor, and every fork has a random loss. Beyond the refit's
    reach are Womersley friction, turbulent friction in Q^1.75, the exchange of static for dynamic pressure
    at forks, a fork loss in the product of two flows, and caps whose pressure is not their outlet's.
    """

    POINTS = 64

    def __init__(self, network, seed):
        rng = np.random.default_rng(seed)
        self.network = network
        vessels, count = network.vessels, len(network.vessels)
        r, inertance, stenosis = (
            np.array([[network.values[vessel, key]] for vessel in vessels])
            for key in ("R_poiseuille", "L", "stenosis_coefficient")
        )
        area = 8 * np.pi * VISCOSITY * inertance / (DENSITY * r)
        self.feeds = np.array([np.isin(network.outlets, network.outlets_below(v)) for v in vessels], float)
        above = [network.upstream[vessel][0] for vessel in vessels]
        forks = np.array([[len(network.downstream[block]) > 1] for block in above])
        self.parents = [
            vessels.index(network.upstream.get(b, [v])[0]) for b, v in zip(above, vessels, strict=True)
        ]
        self.last = [vessels.index(network.upstream[outlet][0]) for outlet in network.outlets]
        self.area = area

        def factor(median, spread):
            return median * rng.lognormal(0, spread, (count, 1))

        self.rate = 2j * np.pi / network.period * np.arange(self.POINTS // 2 + 1)
        womersley = np.sqrt(self.rate * r * inertance / 2)
        self.impedance = (
            factor(1.5, 0.4) * r + factor(1.1, 0.2) * inertance * self.rate + factor(0.7, 0.3) * womersley
        )
        self.quadratic = factor(1, 0.5) * stenosis + forks * factor(0.5, 0.7) * DENSITY / 2 / area**2
        reynolds_per_flow = DENSITY / VISCOSITY * np.sqrt(4 / (np.pi * area))
        self.turbulent = (
            factor(0.5, 0.5) * r * 0.316 / 64 * reynolds_per_flow**0.75
        )  # Blasius over Poiseuille
        self.recovery = forks * rng.uniform(0, 0.5, (count, 1)) * DENSITY / 2
        self.turning = forks * rng.uniform(0, 1, (count, 1)) * DENSITY / 2
        self.traction = rng.normal(0, 0.2, (len(network.outlets), 1)) * DENSITY / 2
        fine = np.interp(np.linspace(0, network.period, 4096, endpoint=False), *network.inflow)
        self.inflow = np.fft.irfft(np.fft.rfft(fine, norm="forward")[:12], self.POINTS, norm="forward")

    def solve(self, values):
        """Newton's method on the outlets' flows, with each vessel's slope averaged over the cycle."""
        runs, outlets = len(next(iter(values.values()))), len(self.last)

        def numbers(key):
            fallback = np.zeros(runs)
            columns = [
                values.get((o, key), fallback + self.network.values.get((o, key), 0))
                for o in self.network.outlets
            ]
            return np.array(columns).T[..., None]

        load = numbers("R") + numbers("Rp") + numbers("Rd") / (1 + self.rate * numbers("Rd") * numbers("C"))
        conductance = 1 / load[..., :1].real
        flows = conductance / conductance.sum(axis=1, keepdims=True) * self.inflow
        for iteration in range(300):
            inside = self.feeds @ flows
            speed = inside / self.area
            before = speed[:, self.parents]
            drag = self.quadratic * np.abs(inside) + self.turbulent * np.abs(inside) ** 0.75
            drops = _filtered(inside, self.impedance) + drag * inside + self.turning * np.abs(before) * speed
            drops += self.recovery * (speed**2 - before**2)
            outlet = _filtered(flows, load) + numbers("Pd")
            inlet = outlet + self.feeds.T @ drops  # as each outlet would have it
            if np.ptp(inlet, axis=1).max() < 1e-3 * MMHG:
                caps = (outlet + self.traction * speed[:, self.last] ** 2).swapaxes(0, 1) / MMHG
                return Waveforms(
                    self.network.period,
                    {INLET: inlet.mean(axis=1) / MMHG} | dict(zip(self.network.outlets, caps, strict=True)),
                    {INLET: flows.sum(axis=1)}
                    | dict(zip(self.network.outlets, flows.swapaxes(0, 1), strict=True)),
                )
            if iteration in (0, 3):
                slope = (
                    2 * drag + (self.turning * np.abs(before) + 2 * self.recovery * np.abs(speed)) / self.area
                )
                resistance = (slope.mean(axis=2) + slope.max(axis=2)) / 2
                jacobian = (self.feeds.T * resistance[:, None])[:, None] @ self.feeds
                jacobian = jacobian + (self.feeds.T * self.impedance.T[:, None]) @ self.feeds
                inverse = np.linalg.inv(jacobian + load.mT[..., None] * np.eye(outlets))
                sums = inverse.sum(axis=-1, keepdims=True)
                balanced = inverse - sums * sums.mT / sums.sum(axis=-2, keepdims=True)  # keeps the total flow
            flows = flows - np.fft.irfft((balanced @ np.fft.rfft(inlet).mT[..., None])[..., 0].mT)
        raise RuntimeError("The simulated patient has no periodic state.")

    def run(self, values, rng):
        """As a 3D run ends: with its pressures up to 0.1 mmHg from periodic."""
        waves = self.solve(values)
        transient = rng.uniform(-0.1, 0.1, (len(waves.flow(INLET)), 1)) * np.exp(
            -np.linspace(0, 1, self.POINTS)
        )
        return Waveforms(
            waves.period, {cap: p + transient for cap, p in waves.pressures.items()}, waves.flows
        )


def _filtered(series, impedance):
    return np.fft.irfft(np.fft.rfft(series) * impedance)
