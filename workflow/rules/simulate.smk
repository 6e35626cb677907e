# High-fidelity runs, in rounds. They live in store/, which is no rule's output and so is never deleted.


onstart:
    preflight(PLAN, [rules.simulate.rule, rules.sample.rule])


# Adds the scrambled Sobol points that the store still lacks. Lists the first round's runs.
rule design:
    output:
        FILES.round(PLAN.launch, 0),
    log:
        FILES.log("design"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "stage design $STUDY {log:q} {output:q}"


# Writes the svMultiPhysics and svZeroDSolver inputs of a round.
rule render:
    input:
        FILES.round(PLAN.launch, "{round}"),
    output:
        FILES.rendered(PLAN.launch, "{round}"),
    log:
        FILES.log("render-{round}"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "stage render $STUDY {log:q} {input:q} {output:q}"


# Runs or resumes one 3D simulation, checks it, and reduces its VTUs to waveforms.
rule simulate:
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
        "job {input:q} {wildcards.job} {log:q} --ranks {resources.tasks} "
        "--launcher={resources.mpi:q} --prefix={resources.prefix:q} --executable={resources.executable:q}"


# A restart file fits one partition of the mesh only, so a run that has begun keeps its number of ranks.
SIMULATE = rules.simulate.rule.resources
SIMULATE["tasks"] = PLAN.ranks_by_job(SIMULATE["tasks"].value)


# Lists the next round: runs that paused at their time limit, then adaptive runs, then none.
checkpoint propose:
    input:
        lambda wildcards: PLAN.receipts(int(wildcards.round) - 1),
    output:
        FILES.round(PLAN.launch, "{round}"),
    log:
        FILES.log("propose-{round}"),
    wildcard_constraints:
        round=r"[1-9]\d*",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 4
    shell:
        "stage propose $STUDY {log:q} {output:q}"


# Notes which runs the store holds, once the rounds have ended.
rule collect:
    input:
        lambda _: PLAN.last_round(checkpoints.propose),
    output:
        FILES.stored_runs,
    log:
        FILES.log("collect"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "stage collect $STUDY {log:q}"
