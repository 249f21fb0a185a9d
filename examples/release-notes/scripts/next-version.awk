# Prints the truth of next-version.

END {
    getline last < "VERSION"
    sub(/[ \t\r]+$/, "", last)
    if (last !~ /^[0-9]+\.[0-9]+\.[0-9]+$/) {
        print "{\"error\": {\"message\": \"VERSION must hold three numbers, as in 1.4.2\"}}" > ENVIRON["PROSE_REPORT"]
        exit 1
    }
    split(last, part, ".")
    if (field["impact"] == "major") { part[1]++; part[2] = part[3] = 0 }
    if (field["impact"] == "minor") { part[2]++; part[3] = 0 }
    if (field["impact"] == "patch") part[3]++
    printf "{\"version\": \"%d.%d.%d\"}\n", part[1], part[2], part[3]
}
