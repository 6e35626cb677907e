"""High-fidelity runs, in rounds. They live in store/, which is no rule's output and so is never deleted."""


onstart:
    preflight(PLAN, [rules.simulate.rule, rules.sample.rule])


rule design:
    """Adds the scrambled Sobol points that the store still lacks. Lists the first round's runs."""
    localrule: True
    output:
        FILES.round(PLAN.launch, 0),
    log:
        FILES.log("design"),
    conda:
        ENVIRONMENT
    shell:
        "{STAGE:q} design {PLAN.snapshot:q} {log:q} {output:q}"


rule render:
    """Writes the svMultiPhysics and svZeroDSolver inputs of a round."""
    localrule: True
    input:
        FILES.round(PLAN.launch, "{round}"),
    output:
        FILES.rendered(PLAN.launch, "{round}"),
    log:
        FILES.log("render-{round}"),
    conda:
        ENVIRONMENT
    shell:
        "{STAGE:q} render {PLAN.snapshot:q} {log:q} {input:q} {output:q}"


rule simulate:
    """Runs or resumes one 3D simulation, checks it, and reduces its VTUs to waveforms."""
    input:
        rules.render.output,
    output:
        touch(FILES.receipt(PLAN.launch, "{round}", "{job}")),
    log:
        FILES.log("simulate-{round}-{job}"),
    conda:
        ENVIRONMENT
    resources:
        tasks=1,
        mpi="",
        executable="svmultiphysics",
        prefix="",
        setup="",
    shell:
        "set +u; {resources.setup}\n"
        "exec {PYTHON:q} -m hemocal.pipeline.job {input:q} {wildcards.job} {log:q} --ranks {resources.tasks} "
        "--launcher={resources.mpi:q} --prefix={resources.prefix:q} --executable={resources.executable:q}"


# A restart file fits one partition of the mesh only, so a run that has begun keeps its number of ranks.
SIMULATE = rules.simulate.rule.resources
SIMULATE["tasks"] = PLAN.ranks_by_job(SIMULATE["tasks"].value)


checkpoint propose:
    """Lists the next round: runs that paused at their time limit, then adaptive runs, then none."""
    localrule: True
    input:
        lambda wildcards: PLAN.receipts(int(wildcards.round) - 1),
    output:
        FILES.round(PLAN.launch, "{round}"),
    log:
        FILES.log("propose-{round}"),
    wildcard_constraints:
        round=r"[1-9]\d*",
    conda:
        ENVIRONMENT
    shell:
        "{STAGE:q} propose {PLAN.snapshot:q} {log:q} {output:q}"


rule collect:
    """Notes which runs the store holds, once the rounds have ended."""
    localrule: True
    input:
        lambda _: PLAN.last_round(checkpoints.propose),
    output:
        FILES.stored_runs,
    log:
        FILES.log("collect"),
    conda:
        ENVIRONMENT
    shell:
        "{STAGE:q} collect {PLAN.snapshot:q} {log:q}"
