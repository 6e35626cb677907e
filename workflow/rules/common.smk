import os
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
ENVIRONMENT = workflow.source_path("../../envs/hemocal.yaml")

# Defines the commands `stage` and `job`, and $STUDY. As params they would make every rule run again after any edit.
shell.prefix(PLAN.shell_prefix)


wildcard_constraints:
    stage=r"\w+",
    method=r"\w+",
    round=r"\d+",
    job=r"\d+",


# Freezes the study for one stage, under a digest of all that the stage depends on.
rule settings:
    output:
        FILES.settings("{stage}", "{digest}"),
    log:
        FILES.log("settings-{stage}-{digest}"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        folder=lambda wildcards, output: os.path.dirname(output[0]),
    shell:
        # Without its older versions, undoing an edit counts as an edit too.
        "rm -f {params.folder:q}/{wildcards.stage}-*; cp $STUDY {output:q} 2> {log:q}"
