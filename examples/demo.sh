#!/bin/sh
# A rule's life, on a synthetic loan book. Run it from the folder above this one, with gainwise on the PATH.
set -eu
step() { printf '\n\n== %s\n\n' "$1"; }

python examples/make_loans.py demo

step "1. Fit a rule under a policy: review at most one in ten, and never approve over 15,000"
gainwise fit demo/loans.csv --truth outcome --gains examples/loan-gains.csv --versus today \
  --at-most review=10% --never "approve if amount > 15000" --currency EUR --volume "12000 per year" \
  -o demo/rule.json --report demo/report.html

step "2. Read it: why one application gets its action"
gainwise explain demo/applications.csv --rule demo/rule.json --row 3

step "3. Decide the day's applications, with reasons"
gainwise decide demo/applications.csv --rule demo/rule.json \
  --reasons 2 --reason-codes examples/loan-reasons.csv -o demo/decisions.csv
echo
head -n 6 demo/decisions.csv | cut -d, -f1,2,8,12-

step "4. Monitor it through a year that ends in a downturn"
# An alarm gives the exit status 3.
gainwise monitor demo/next-year.csv --rule demo/rule.json --time opened --every quarter --report demo/monitoring.html ||
  test $? -eq 3

step "5. Recalibrate it on the downturn's outcomes"
gainwise revise demo/downturn.csv --rule demo/rule.json -o demo/revised.json

step "Open demo/report.html and demo/monitoring.html in a browser."
