#!/bin/sh
# A scheduled job: sh examples/nightly.sh RULE CASES FOLDER
# It exits with 0 if all is well, 2 if the cases were refused, and 3 if the monitor raised an alarm.
set -eu
gainwise decide "$2" --rule "$1" -o "$3/decisions.csv"
gainwise monitor "$2" --rule "$1" --report "$3/monitor.html"
