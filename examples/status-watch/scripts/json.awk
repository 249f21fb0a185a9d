# Reads a file of valid JSON into a flat array: {"a": [7]} gives into["/a/0"] = "7".
# Strings keep their quotes and escapes, so they can be printed as JSON again.
# An object or array gives "{" or "[", so a loop can test `("/a/" i) in into`.
function read_json(file, into,    line, parts, count, i, text) {
    json_depth = 0
    while ((getline line < file) > 0) {
        count = split(line, parts, "\"")
        for (i = 1; i <= count; i++) {
            json_punctuation(parts[i], into)
            if (++i > count) break
            # A quote after an odd number of backslashes does not end the string.
            for (text = parts[i]; match(parts[i], /\\+$/) && RLENGTH % 2; ) text = text "\"" parts[++i]
            if (json_wants_key) {
                gsub("/", "~1", text)
                json_step[json_depth] = text
                json_wants_key = 0
            } else into[json_path()] = "\"" text "\""
        }
    }
    close(file)
}

# Reads what stands between two strings.
function json_punctuation(text, into,    tokens, count, i, token) {
    gsub(/[][{},]/, " & ", text)
    gsub(/:/, " ", text)
    count = split(text, tokens, " ")
    for (i = 1; i <= count; i++) {
        token = tokens[i]
        if (token == "}" || token == "]") json_depth--
        else if (token == ",") json_step[json_depth]++
        else into[json_path()] = token
        if (token == "{" || token == "[") {
            json_kind[++json_depth] = token
            json_step[json_depth] = 0
        }
        json_wants_key = (token == "{" || token == ",") && json_kind[json_depth] == "{"
    }
}

function json_path(    path, i) {
    for (i = 1; i <= json_depth; i++) path = path "/" json_step[i]
    return path
}

function unquoted(string) {
    return substr(string, 2, length(string) - 2)
}
