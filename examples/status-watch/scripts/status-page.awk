# Prints the truth of status-page, and writes status.md.

BEGIN {
    read_json(ENVIRON["PROSE_INPUTS"] "/probes/truth.json", probes)
    page = ENVIRON["PROSE_OUT"] "/status.md"
    print "# Status\n" > page
    print "{\"incidents\": ["
    for (i = 0; ("/services/" i) in probes; i++) {
        name = probes["/services/" i "/name"]
        state = unquoted(probes["/services/" i "/state"])
        days = int((seconds(ENVIRON["PROSE_NOW"]) - seconds(unquoted(probes["/services/" i "/since"]))) / 86400)
        age = state == "up" || days < 1 ? "" : " for " days (days == 1 ? " day" : " days")
        print "- `" unquoted(name) "`: " state age > page
        if (state != "up") printf "%s{\"name\": %s, \"state\": \"%s\", \"days\": %d}\n", (count++ ? "," : ""), name, state, days
    }
    print "]}"
}
