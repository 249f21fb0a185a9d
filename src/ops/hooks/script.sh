#!/bin/sh
# Written by `git prose hooks install`.
# A hook that was here before is in the directory that `kept` names, and runs first: edit that one.
# `git prose hooks uninstall` puts it back.
hook=@HOOK@
here=${0%/*}
[ "$here" != . ] || here=$PWD
kept=$here.before-prose
status=0

# An editor may start git with a short PATH. Then the one from when this was installed is added.
prose() {
    if ! command -v git-prose >/dev/null; then
        PATH=$PATH:@PATH@
        export PATH
    fi
    if command -v git-prose >/dev/null; then
        git-prose hook "$@"
    else
        case $1,${2-} in
        pre-commit,* | prepare-commit-msg,* | post-checkout,* | --* | post-rewrite,amend) ;;
        *) echo "warning: git-prose is missing, so no pass ran; install it, or see $0" >&2 ;;
        esac
    fi
}

# git gives this hook its input only once.
[ $hook != post-receive ] || input=$(cat)
fed() {
    if [ $hook = post-receive ]; then printf '%s\n' "$input" | "$@"; else "$@"; fi
}

# An earlier hook has kept its name and its depth. These links give it back its neighbours.
if [ -d "$kept" ]; then
    for file in "$here"/* "$here"/.[!.]*; do
        name=${file##*/}
        if [ -e "$file" ] && [ "$name" = "${name%.sample}" ] && ! [ -e "$kept/$name" ]; then
            ln -s "../${here##*/}/$name" "$kept/$name" 2>/dev/null
        fi
    done
fi

if [ -x "$kept/$hook" ] && ! [ "$kept/$hook" -ef "$0" ]; then
    # Another hook that is a link to this one means the earlier hook, and not us.
    name=${0##*/}
    if [ -L "$0" ] && [ "$name" != $hook ]; then
        [ "$kept/$name" -ef "$kept/$hook" ] || ln -sf "../${kept##*/}/$hook" "$kept/$name"
        fed "$kept/$name" "$@"
        exit
    fi
    [ $hook != pre-commit ] || (prose --mark-only pre-commit)
    fed "$kept/$hook" "$@"
    status=$?
fi

if [ -L "$0" ] && [ "${0##*/}" != $hook ]; then
    exit 0
elif [ $hook = pre-commit ]; then
    [ $status = 0 ] || exit $status
    prose $hook "$@"
else
    # These describe the commit just made, whose author may be someone else.
    unset GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE
    fed prose $hook "$@"
    exit $status
fi
