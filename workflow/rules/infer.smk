"""From stored runs to posteriors."""


rule check_circuit:
    """Runs svZeroDSolver at the design points, and holds the batched 0D solver against it."""
    localrule: True
    input:
        settings=PLAN.settings("circuit"),
    output:
        FILES.circuit_check,
    log:
        FILES.log("check_circuit"),
    conda:
        ENVIRONMENT
    shell:
        "{STAGE:q} check_circuit {input.settings:q} {log:q}"


rule gather:
    """Summarises the stored waveforms as the observed quantities, beside the low-fidelity model's."""
    localrule: True
    input:
        FILES.stored_runs,
        FILES.circuit_check,
        settings=PLAN.settings("gather"),
    output:
        FILES.dataset,
    log:
        FILES.log("gather"),
    conda:
        ENVIRONMENT
    shell:
        "{STAGE:q} gather {input.settings:q} {log:q}"


rule train:
    """Tunes and fits one emulator."""
    localrule: True
    input:
        FILES.dataset,
        settings=lambda wildcards: PLAN.settings(f"train_{wildcards.method}"),
    output:
        FILES.emulator("{method}"),
    log:
        FILES.log("train-{method}"),
    conda:
        ENVIRONMENT
    shell:
        "{STAGE:q} train {input.settings:q} {log:q} {wildcards.method}"


rule train_flow:
    """Fits Method F's density of emulator error plus measurement noise."""
    localrule: True
    input:
        lambda _: PLAN.needs("F", flow=False),
        settings=PLAN.settings("flow"),
    output:
        FILES.flow,
    log:
        FILES.log("train_flow"),
    conda:
        ENVIRONMENT
    shell:
        "{STAGE:q} train_flow {input.settings:q} {log:q}"


rule sample:
    """DREAM chains, over MPI ranks where there is more than one."""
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
        "exec {STAGE:q} launch_chains {input.settings:q} {log:q} {wildcards.method} {resources.tasks} "
        "mpi={resources.mpi:q}"
