# Reads the manual, prints the truth of api-drift, and writes report.md.

# A stored truth has one key a line, in sorted order. Its strings stay as they are: escaped for JSON.
BEGIN {
    while ((getline line < (ENVIRON["PROSE_INPUTS"] "/api-surface/truth.json")) > 0) {
        if (sub(/^ *"file": "/, "", line)) files[++public] = substr(line, 1, length(line) - 2)
        else if (sub(/^ *"name": "/, "", line)) names[public] = substr(line, 1, length(line) - 1)
    }
    for (i = 1; i <= public; i++) {
        if (names[i] ~ /^[A-Za-z0-9_]+$/) unseen[names[i]]
        else unusual[names[i]]
    }
}

{
    count = split($0, words, /[^A-Za-z0-9_]+/)
    for (i = 1; i <= count; i++) {
        delete unseen[words[i]]
    }
    # A name with `$` or a letter outside ASCII does not survive that split.
    for (name in unusual) if (has_word(" " $0 " ", name)) seen[name]
}

END {
    report = ENVIRON["PROSE_OUT"] "/report.md"
    print "# Public functions that the manual never mentions\n" > report
    print "{\"undocumented\": ["
    for (i = 1; i <= public; i++) {
        if (names[i] in unusual ? (names[i] in seen) : !(names[i] in unseen)) continue
        printf "%s{\"file\": \"%s\", \"name\": \"%s\"}\n", (missing++ ? "," : ""), files[i], names[i]
        printf "- `%s` in `%s`\n", names[i], files[i] > report
    }
    printf "], \"coverage\": {\"public\": %d, \"mentioned\": %d}}\n", public, public - missing
    printf "%sMentioned: %d of %d.\n", (missing ? "\n" : ""), public - missing, public > report
}

function has_word(text, word,    at) {
    while ((at = index(text, word)) > 0) {
        if ((substr(text, at - 1, 1) substr(text, at + length(word), 1)) !~ /[A-Za-z0-9_]/) return 1
        text = "_" substr(text, at + length(word))
    }
    return 0
}
