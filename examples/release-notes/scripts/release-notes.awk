# Prints the truth of release-notes, and writes notes.md.

END {
    notes = "# Release " field["version"] "\\n" field["markdown"]
    print "{\"notes\": \"" notes "\"}"

    # The only escapes upstream are \n, \" and \\.
    file = ENVIRON["PROSE_OUT"] "/notes.md"
    while ((at = index(notes, "\\")) > 0) {
        escaped = substr(notes, at + 1, 1)
        printf "%s%s", substr(notes, 1, at - 1), (escaped == "n" ? "\n" : escaped) > file
        notes = substr(notes, at + 2)
    }
    printf "%s", notes > file
}
