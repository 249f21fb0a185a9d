# Puts a line for each new commit above the older ones. PROSE_RENDER has one field a line, with keys in order.
set -e
[ -f CHANGELOG.md ] || printf '# Changelog\n\n' >CHANGELOG.md
LC_ALL=C awk '
    function value(line) { sub(/^[^:]*: "/, "", line); sub(/",?$/, "", line); return line }
    function plain(text,    out, at, escaped) {
        while ((at = index(text, "\\"))) {
            escaped = substr(text, at + 1, 1)
            out = out substr(text, 1, at - 1) (escaped == "\"" ? "\"" : escaped == "\\" ? "\\\\" : " ")
            text = substr(text, at + (escaped == "u" ? 6 : 2))
        }
        out = out text
        gsub(/</, "\\&lt;", out)
        return out
    }
    FILENAME == "CHANGELOG.md" { old[++lines] = $0; all = all "\n" $0; next }
    /^ *"date": / { date = substr(value($0), 1, 10) }
    # After history was rewritten, the latest commits are all listed again.
    /^ *"subject": / { line = "- " date ": " plain(value($0)); if (!index(all "\n", "\n" line "\n")) news = news line "\n" }
    END {
        for (n = 1; n <= lines; n++) {
            if (old[n] ~ /^- /) { printf "%s", news; news = "" }
            print old[n]
        }
        printf "%s", news
    }
' CHANGELOG.md "$PROSE_RENDER" >"$TMPDIR/changelog"
cp "$TMPDIR/changelog" CHANGELOG.md
