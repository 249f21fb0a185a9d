# Prints the truth of api-surface. $1 is the awk program that finds public functions.
# A render's directory holds only what its contract names, so this reads all of it.
set -eu
export LC_ALL=C

find . -type f -exec awk -f "$1" {} + >"$PROSE_OUT/found"
printf '{"functions": ['
sort -u "$PROSE_OUT/found" | awk 'NR > 1 { print "," } { print }'
printf ']}\n'
rm "$PROSE_OUT/found"
