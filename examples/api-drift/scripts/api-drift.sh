# Writes the truth and the report of api-drift. $1 is the awk program that compares.
# A render's directory holds only what its contract names: these two scripts, and the manual.
set -eu
export LC_ALL=C

# Unlike cat, awk ends each file with a line break, so that no word runs on into the next file.
find . -type f ! -path "./$0" ! -path "./$1" -exec awk 1 {} + >"$PROSE_OUT/manual"
awk -f "$1" <"$PROSE_OUT/manual" >"$PROSE_OUT/truth.json"
rm "$PROSE_OUT/manual"
