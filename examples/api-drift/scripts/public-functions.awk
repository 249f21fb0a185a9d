# Prints {"file", "name"} for each public function. It reads declarations, and resolves nothing:
# a `pub fn` in a private module counts, and a name that is only re-exported does not.

BEGIN {
    NAME = "[A-Za-z_$\200-\377][A-Za-z0-9_$\200-\377]*"
    OPENER["rust"] = "//|/[*]|r#*\"|[\"']"
    OPENER["go"] = "//|/[*]|[\"'`]"
    OPENER["js"] = "//|/[*]|[\"'`/]"
    OPENER["python"] = "#|\"\"\"|'''|[\"']"
    for (i = 1; i < 32; i++) ESCAPE[sprintf("%c", i)] = sprintf("\\u%04x", i)
    ESCAPE["\""] = "\\\""
    ESCAPE["\\"] = "\\\\"
}

FNR == 1 {
    language = language_of(FILENAME)
    file = quote(substr(FILENAME, 3))
    closer = ""
    hidden_below = -1
    sub("^\357\273\277", "")
}

language == "" { next }
{ sub(/\r$/, ""); code = without_comments_and_strings($0) }
language == "rust" { rust(code) }
language == "go" { go(code) }
language == "js" { js(code) }
language == "python" { python(code) }

function language_of(path) {
    if (path ~ /(_test\.(go|py)|\/test_[^\/]*\.py|\.(test|spec|min)\.[a-z]+)$/) return ""
    if (path ~ /\.rs$/) return "rust"
    if (path ~ /\.go$/) return "go"
    if (path ~ /\.py$/) return "python"
    return path ~ /\.([cm]?[jt]s|[jt]sx)$/ ? "js" : ""
}

function rust(code) {
    while (match(code, /(^|[^A-Za-z0-9_])pub[ \t]+((const|async|unsafe|safe|extern)[ \t]+)*fn[ \t]+(r#)?/)) {
        code = substr(code, RSTART + RLENGTH)
        if (code !~ /^\$/) found(code)
    }
}

function go(code) {
    if (sub(/^func[ \t]*(\([^)]*\))?[ \t]*/, "", code) && code ~ /^[A-Z]/) found(code)
}

function js(code,    value) {
    if (sub(/^[ \t]*export[ \t]+((default|declare|async)[ \t]+)*function[ \t*]+/, "", code)) return found(code)
    if (!sub(/^[ \t]*(export[ \t]+(const|let|var)[ \t]+|(module\.)?exports\.)/, "", code)) return
    if (!match(code, /=[^>]/)) return
    value = substr(code, RSTART + 1)
    sub(/^[ \t]*(async[ \t]+)?/, "", value)
    if (value ~ /^function[ \t*(<]/ || value ~ /^[(<](.*=>|(.*\()?[ \t{]*$)/ || value ~ ("^" NAME "[ \t]*=>")) found(code)
}

# What is inside a function, or inside a class whose name starts with `_`, is not public.
function python(code,    indent) {
    if (!match(code, /^[ \t]*[A-Za-z_@]/)) return
    indent = RLENGTH
    if (hidden_below >= 0 && indent > hidden_below) return
    hidden_below = code ~ /^[ \t]*((async[ \t]+)?def[ \t]|class[ \t]+_)/ ? indent : -1
    if (sub(/^[ \t]*(async[ \t]+)?def[ \t]+/, "", code) && code !~ /^_/) found(code)
}

function found(code) {
    if (match(code, "^" NAME)) print "{\"file\": " file ", \"name\": \"" substr(code, 1, RLENGTH) "\"}"
}

# `closer` carries an open comment or string over to the next line.
function without_comments_and_strings(rest,    code, opener) {
    code = closer == "" ? "" : ";"
    while (rest != "") {
        if (closer != "") { rest = skip(rest); continue }
        if (!match(rest, OPENER[language])) return code rest
        opener = substr(rest, RSTART, RLENGTH)
        code = code substr(rest, 1, RSTART - 1) " "
        rest = substr(rest, RSTART + RLENGTH)
        if (opener == "//" || opener == "#") break
        if (opener == "/") {
            # A regular expression can stand only where a value is expected. Elsewhere this divides.
            if (code ~ /([(,=:!&|?]|return|^)[ \t]*$/) sub(/^(\\.|\[(\\.|[^]\\])*\]|[^\/\\])*\//, "", rest)
        } else if (opener == "'" && language == "rust") {
            # Without its closing quote, this is a lifetime.
            sub(/^(\\.[^']*|.)'/, "", rest)
        } else {
            closer = opener == "/*" ? "*/" : opener ~ /^r/ ? "\"" substr(opener, 2, length(opener) - 2) : opener
            raw = opener == "/*" || opener ~ /^r/ || (opener == "`" && language == "go")
            nested = 0
        }
    }
    if (language != "rust" && (closer == "\"" || closer == "'") && $0 !~ /\\$/) closer = ""
    return code
}

# Skips to the end of the open comment or string, or to the next thing in it that matters.
function skip(rest,    end, at) {
    end = index(rest, closer)
    if (!raw && (at = index(rest, "\\")) && (!end || at < end)) return substr(rest, at + 2)
    if (closer == "*/" && language == "rust" && (at = index(rest, "/*")) && (!end || at < end)) {
        nested++
        return substr(rest, at + 2)
    }
    if (!end) return ""
    rest = substr(rest, end + length(closer))
    if (nested-- == 0) closer = ""
    return rest
}

function quote(text,    quoted, i, c) {
    for (i = 1; i <= length(text); i++) {
        c = substr(text, i, 1)
        quoted = quoted (c in ESCAPE ? ESCAPE[c] : c)
    }
    return "\"" quoted "\""
}
