import sys

from hemocal import HemocalError
from hemocal.pipeline.driver import frozen_plan, make_plan, preflight

try:
    if workflow.is_main_process:
        PLAN = make_plan(workflow.configfiles, workflow.config_settings.config)
    else:
        PLAN = frozen_plan()
except HemocalError as error:
    sys.exit(f"hemocal: {error}")

FILES = PLAN.layout
PYTHON = sys.executable
STAGE = [PYTHON, "-m", "hemocal.pipeline.stages"]
ENVIRONMENT = workflow.source_path("../../envs/hemocal.yaml")


wildcard_constraints:
    stage=r"\w+",
    method=r"\w+",
    round=r"\d+",
    job=r"\d+",


rule settings:
    """Freezes the study for one stage, under a digest of all that the stage depends on."""
    localrule: True
    output:
        FILES.settings("{stage}", "{digest}"),
    log:
        FILES.log("settings-{stage}-{digest}"),
    conda:
        ENVIRONMENT
    shell:
        # Without its older versions, undoing an edit counts as an edit too.
        "rm -f {FILES.settings_folder:q}/{wildcards.stage}-*; cp {PLAN.snapshot:q} {output:q} 2> {log:q}"
