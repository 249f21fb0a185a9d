# Runs the awk program $1 over the change files, in the order of their names.
export LC_ALL=C
program=$1
set -- changes/*.txt
[ -f "$1" ] || set -- /dev/null
exec awk -f "$program" "$@"
