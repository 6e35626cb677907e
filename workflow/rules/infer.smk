# From stored runs to posteriors.


# Runs svZeroDSolver at the design points, and holds the batched 0D solver against it.
rule check_circuit:
    input:
        settings=PLAN.settings("circuit"),
    output:
        FILES.circuit_check,
    log:
        FILES.log("check_circuit"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: 4
    shell:
        "stage check_circuit {input.settings:q} {log:q}"


# Summarises the stored waveforms as the observed quantities, beside the low-fidelity model's.
rule gather:
    input:
        FILES.stored_runs,
        FILES.circuit_check,
        settings=PLAN.settings("gather"),
    output:
        FILES.dataset,
    log:
        FILES.log("gather"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "stage gather {input.settings:q} {log:q}"


# Tunes and fits one emulator.
rule train:
    input:
        FILES.dataset,
        settings=lambda wildcards: PLAN.settings(f"train_{wildcards.method}"),
    output:
        FILES.emulator("{method}"),
    log:
        FILES.log("train-{method}"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: 4
    shell:
        "stage train {input.settings:q} {log:q} {wildcards.method}"


# Fits Method F's density of emulator error plus measurement noise.
rule train_flow:
    input:
        lambda _: PLAN.needs("F", flow=False),
        settings=PLAN.settings("flow"),
    output:
        FILES.flow,
    log:
        FILES.log("train_flow"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "stage train_flow {input.settings:q} {log:q}"


# DREAM chains, over MPI ranks where there is more than one.
rule sample:
    input:
        lambda wildcards: PLAN.needs(wildcards.method),
        settings=PLAN.settings("sample"),
    output:
        FILES.posterior("{method}"),
    log:
        FILES.log("sample-{method}"),
    conda:
        ENVIRONMENT
    threads: PLAN.sampler_cores
    resources:
        tasks=lambda wildcards, threads: threads,
        mpi="",
        setup="",
    shell:
        "set +u; {resources.setup}\n"
        "stage launch_chains {input.settings:q} {log:q} {wildcards.method} {resources.tasks} "
        "mpi={resources.mpi:q}"
