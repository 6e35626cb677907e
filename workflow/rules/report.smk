"""From posteriors to what the user reads and reuses."""


rule predict:
    """Fuses all models into the quantities under `predictions`."""
    localrule: True
    input:
        FILES.stored_runs,
        FILES.posterior("auto"),
        settings=PLAN.settings("predict"),
    output:
        FILES.predictions,
    log:
        FILES.log("predict"),
    conda:
        ENVIRONMENT
    shell:
        "{STAGE:q} predict {input.settings:q} {log:q}"


rule summarise:
    """Judges and compares the posteriors, and writes the tuned solver inputs."""
    localrule: True
    input:
        [FILES.posterior(method) for method in PLAN.methods],
        [FILES.predictions] if PLAN.predicts else [],
        settings=PLAN.settings("summarise"),
    output:
        FILES.summary,
        FILES.plot_data,
        directory(FILES.tuned),
    log:
        FILES.log("summarise"),
    conda:
        ENVIRONMENT
    shell:
        "{STAGE:q} summarise {input.settings:q} {log:q}"


rule report:
    localrule: True
    input:
        FILES.summary,
        FILES.plot_data,
        settings=PLAN.settings("summarise"),
    output:
        FILES.report,
        directory(FILES.figures),
    log:
        FILES.log("report"),
    conda:
        ENVIRONMENT
    shell:
        "{STAGE:q} report {input.settings:q} {log:q}"
