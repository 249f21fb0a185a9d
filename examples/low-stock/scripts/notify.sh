# An action that was cut off comes again with the same key, so the receiver can tell.
[ -n "${NOTICE_URL-}" ] || exit 0
curl -fsS -H 'Content-Type: application/json' -H "Idempotency-Key: $PROSE_ACTION_KEY" --data-binary "@$PROSE_ARGS" "$NOTICE_URL"
