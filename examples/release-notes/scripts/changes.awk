# Reads the change files, and prints the truth of changes.

FNR == 1 { sub("^\357\273\277", ""); kind = "" }

{
    gsub("[\001-\037 ]+", " ")
    sub(/^ /, "")
    sub(/ $/, "")
    if ($0 == "") next
    previous = kind
    kind = tolower(substr($0, 1, index($0, ":") - 1))
    text = $0
    sub(/^[^:]*: ?/, "", text)
}

kind == "internal" { next }
kind == "upgrade" && previous == "breaking" { upgrades[count] = text; next }
kind ~ /^(breaking|feature|fix)$/ && text != "" { kinds[++count] = kind; texts[count] = text; has[kind]; next }

{
    message = FILENAME ":" FNR ": write breaking:, feature:, fix: or internal: and then the change; upgrade: follows breaking:"
    print "{\"error\": {\"name\": \"bad_line\", \"message\": " quote(message) "}}" > ENVIRON["PROSE_REPORT"]
    exit 1
}

END {
    print "{\"entries\": ["
    for (i = 1; i <= count; i++)
        printf "%s{\"kind\": \"%s\", \"text\": %s, \"upgrade\": %s}\n", (i > 1 ? "," : ""), kinds[i], quote(texts[i]), quote(upgrades[i])
    printf "], \"impact\": \"%s\"}\n", (("breaking" in has) ? "major" : ("feature" in has) ? "minor" : count ? "patch" : "none")
}

# Control characters are gone by now, so only these two need an escape.
function quote(text) {
    gsub(/["\\]/, "\\\\&", text)
    return "\"" text "\""
}
