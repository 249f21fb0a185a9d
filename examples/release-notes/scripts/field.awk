# A stored truth has one key a line, in sorted order. For a line that holds a string, this sets
# `key`, and `field[key]` to the string: without its quotes, but still escaped for JSON.
{
    key = ""
    if (match($0, /^ *"[a-z]+": "/)) {
        value = substr($0, RLENGTH + 1)
        sub(/",?$/, "", value)
        key = substr($1, 2, length($1) - 3)
        field[key] = value
    }
}
