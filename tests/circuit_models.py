"""Small svZeroDSolver inputs for tests and benchmarks."""

import numpy as np

PERIOD = 0.8
TIMES = np.linspace(0, PERIOD, 201)
PHASE = 2 * np.pi * TIMES / PERIOD
PULSE = 80 + 110 * np.sin(PHASE) - 45 * np.cos(2 * PHASE) + 12 * np.sin(3 * PHASE)


def condition(name, kind, **values):
    return {"bc_name": name, "bc_type": kind, "bc_values": values}


def vessel(number, ends=None, R=5.0, **values):
    return {
        "vessel_id": number,
        "vessel_name": f"vessel{number}",
        "zero_d_element_type": "BloodVessel",
        "zero_d_element_values": {"R_poiseuille": R, **values},
        "boundary_conditions": ends or {},
    }


def junction(name, inlets, outlets, **branches):
    joined = {"junction_name": name, "inlet_vessels": inlets, "outlet_vessels": outlets}
    if branches:
        return joined | {"junction_type": "BloodVesselJunction", "junction_values": branches}
    return joined | {"junction_type": "NORMAL_JUNCTION"}


def model(conditions, vessels, junctions=(), flow=PULSE):
    return {
        "simulation_parameters": {
            "number_of_cardiac_cycles": 10,
            "number_of_time_pts_per_cardiac_cycle": 101,
        },
        "boundary_conditions": [condition("INFLOW", "FLOW", t=TIMES.tolist(), Q=flow.tolist()), *conditions],
        "vessels": vessels,
        "junctions": list(junctions),
    }


def windkessel(flow=PULSE, **vessel_values):
    """One vessel with one outlet."""
    outlet = condition("OUT", "RCR", Rp=120.0, C=1e-3, Rd=1400.0, Pd=5000.0)
    return model([outlet], [vessel(0, {"inlet": "INFLOW", "outlet": "OUT"}, **vessel_values)], flow=flow)


def fork():
    """A stenosed bifurcation whose junction has values of its own."""
    return model(
        [
            condition("LEFT", "RCR", Rp=200.0, C=4e-4, Rd=2500.0),
            condition("RIGHT", "RESISTANCE", R=3500.0, Pd=8000.0),
        ],
        [
            vessel(0, {"inlet": "INFLOW"}, L=1.5, C=2e-6, stenosis_coefficient=0.02),
            vessel(1, {"outlet": "LEFT"}, L=4.0, C=1e-6, stenosis_coefficient=0.5),
            vessel(2, {"outlet": "RIGHT"}, L=3.0),
        ],
        [
            junction(
                "J", [0], [1, 2], R_poiseuille=[10.0, 20.0], L=[0.5, 0.0], stenosis_coefficient=[0.1, 0.3]
            )
        ],
    )


def random_tree(vessels, seed, kinds=("RCR", "RESISTANCE", "CORONARY")):
    """Any branching, every kind of outlet and junction, and values that are often exactly zero."""
    rng = np.random.default_rng(seed)

    def around(value, zeros=0.0):
        return 0.0 if rng.random() < zeros else value * 3 ** rng.uniform(-1, 1)

    children = [[] for _ in range(vessels)]
    for child in range(1, vessels):
        children[rng.integers(child // 2, child)].append(child)
    share = sum(not below for below in children)

    def outlet(name, kind):
        total, compliance, distal = around(1400 * share), around(1e-3 / share, 0.1), around(5000, 0.5)
        if kind == "RESISTANCE":
            return condition(name, kind, R=total, Pd=distal)
        if kind == "RCR":
            return condition(name, kind, Rp=around(0.1 * total, 0.1), C=compliance, Rd=total, Pd=distal)
        squeeze = around(6e4) * np.maximum(np.sin(PHASE), 0) ** 2
        ladder = {"Ra1": 0.3 * total, "Ra2": 0.5 * total, "Rv1": 0.2 * total, "P_v": distal}
        capacitors = {"Ca": 0.1 * compliance, "Cc": around(5e-4 / share)}
        return condition(name, kind, **ladder, **capacitors, t=TIMES.tolist(), Pim=squeeze.tolist())

    conditions, segments, junctions = [], [], []
    for number, below in enumerate(children):
        ends = {} if number else {"inlet": "INFLOW"}
        if not below:
            ends["outlet"] = f"OUT{number}"
            conditions.append(outlet(ends["outlet"], str(rng.choice(kinds))))
        elif rng.random() < 0.3:
            typical = {"R_poiseuille": 5, "L": 0.5, "stenosis_coefficient": 0.03}
            branches = {key: [around(value, 0.3) for _ in below] for key, value in typical.items()}
            junctions.append(junction(f"J{number}", [number], below, **branches))
        else:
            junctions.append(junction(f"J{number}", [number], below))
        values = {"L": around(1, 0.2), "C": around(1e-6, 0.2), "stenosis_coefficient": around(0.05, 0.2)}
        segments.append(vessel(number, ends, around(10), **values))
    return model(conditions, segments, junctions)
