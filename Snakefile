# hemocal's workflow. The rules only wire files to stages; the work is done in the Python package.

from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"
include: "workflow/rules/infer.smk"
include: "workflow/rules/report.smk"


# With nothing left to run the rules that spend core-hours do not exist, so not even -F reaches them.
if PLAN.launch:

    include: "workflow/rules/simulate.smk"


rule all:
    default_target: True
    input:
        FILES.report,
        FILES.summary,
        FILES.stored_runs,
        PLAN.settings_files,


# The high-fidelity runs alone.
rule runs:
    input:
        FILES.stored_runs,


onsuccess:
    if FILES.report.exists():
        print(f"Report: {FILES.report.absolute()}")
