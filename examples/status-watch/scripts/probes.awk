# Folds the pending events into the last truth of probes, and prints the new one.

BEGIN {
    read_json(ENVIRON["PROSE_PRIOR"] "/truth.json", prior)
    read_json(ENVIRON["PROSE_EVENTS"], events)
    rejected = prior["/rejected"]
    for (i = 0; ("/services/" i) in prior; i++) recall("/services/" i)
    for (i = 0; ("/" i) in events; i++) take("/" i)

    print "{\"services\": ["
    for (i = 1; i <= count; i++) {
        name = names[i]
        expire(name, ENVIRON["PROSE_NOW"])
        printf "%s{\"name\": %s, \"state\": \"%s\", \"since\": \"%s\"", (i > 1 ? "," : ""), name, state[name], since[name]
        if (state[name] != "silent") printf ", \"valid_until\": \"%s\", \"latency_ms\": %s", until[name], latency[name]
        print "}"
    }
    printf "], \"rejected\": %d}\n", rejected
}

function recall(path,    name) {
    name = names[++count] = prior[path "/name"]
    state[name] = unquoted(prior[path "/state"])
    since[name] = unquoted(prior[path "/since"])
    until[name] = unquoted(prior[path "/valid_until"])
    latency[name] = prior[path "/latency_ms"]
}

# A bad event is counted and let go. To fail would leave it pending, in the way of the good ones.
function take(path,    name, up, at, now) {
    if (events[path "/payload"] == "null") return
    name = events[path "/payload/service"]
    up = events[path "/payload/up"]
    if (name !~ /^"/ || (up != "true" && up != "false")) return rejected++
    at = unquoted(events[path "/received_at"])
    if (name in state) expire(name, at)
    else names[++count] = name
    now = up == "true" ? "up" : "down"
    if (state[name] != now) since[name] = at
    state[name] = now
    until[name] = an_hour_after(at)
    latency[name] = events[path "/payload/latency_ms"] ~ /^[0-9]/ ? events[path "/payload/latency_ms"] : "null"
}

function expire(name, at) {
    if (state[name] == "silent" || until[name] > at) return
    state[name] = "silent"
    since[name] = until[name]
}
