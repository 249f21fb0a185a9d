# Stands in for a model: replaces each word of the glossary, outside code, and leaves the rest in English.
set -e
page="docs/fr/${PROSE_KEY#docs/en/}"
mkdir -p "$(dirname "$page")"
LC_ALL=C awk '
    FILENAME == "glossary.txt" { sub(/\r$/, ""); french[$1] = $2; next }
    /^```/ { fenced = !fenced }
    fenced { print; next }
    {
        line = ""
        while (match($0, /`[^`]*`|\]\([^)]*\)|[A-Za-z]+/)) {
            word = substr($0, RSTART, RLENGTH)
            line = line substr($0, 1, RSTART - 1) ((word in french) ? french[word] : word)
            $0 = substr($0, RSTART + RLENGTH)
        }
        print line $0
    }
' glossary.txt "./$PROSE_KEY" >"$page"
