# From posteriors to what the user reads and reuses.


# Fuses all models into the quantities under `predictions`.
rule predict:
    input:
        FILES.stored_runs,
        FILES.posterior("auto"),
        settings=PLAN.settings("predict"),
    output:
        FILES.predictions,
    log:
        FILES.log("predict"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "stage predict {input.settings:q} {log:q}"


# Judges and compares the posteriors, and writes the tuned solver inputs.
rule summarise:
    input:
        [FILES.posterior(method) for method in PLAN.methods],
        [FILES.predictions] if PLAN.predicts else [],
        settings=PLAN.settings("summarise"),
    output:
        FILES.summary,
        FILES.plot_data,
        # Not the folder, which Snakemake would delete along with any 3D run that was made in it.
        FILES.posterior_table,
    log:
        FILES.log("summarise"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "stage summarise {input.settings:q} {log:q}"


rule report:
    input:
        FILES.summary,
        FILES.plot_data,
        settings=PLAN.settings("summarise"),
    output:
        FILES.report,
        directory(FILES.figures),
    log:
        FILES.log("report"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "stage report {input.settings:q} {log:q}"
