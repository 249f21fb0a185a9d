# Prints the truth of sections.

# `upgrade` is the last key of an entry.
key == "upgrade" {
    step = field["upgrade"] == "" ? "" : " To upgrade: " field["upgrade"]
    lists[field["kind"]] = lists[field["kind"]] "- " field["text"] step "\\n"
}

END {
    print "{\"markdown\": \"" section("breaking", "Breaking changes") section("feature", "Features") section("fix", "Fixes") "\"}"
}

function section(kind, title) {
    return (kind in lists) ? "\\n## " title "\\n\\n" lists[kind] : ""
}
