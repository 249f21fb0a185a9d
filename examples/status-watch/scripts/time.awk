# Instants such as 2026-03-02T09:00:00Z. POSIX has no date arithmetic, in `date` or in awk.

function days_in(year, month) {
    if (month == 2) return 28 + (year % 4 == 0 && (year % 100 != 0 || year % 400 == 0))
    return 30 + (month + (month > 7)) % 2
}

# Seconds since 1970.
function seconds(instant,    part, days, year, month) {
    split(instant, part, /[-T:Z]/)
    for (year = 1970; year < part[1] + 0; year++) days += 337 + days_in(year, 2)
    for (month = 1; month < part[2] + 0; month++) days += days_in(year, month)
    return (((days + part[3] - 1) * 24 + part[4]) * 60 + part[5]) * 60 + part[6]
}

function an_hour_after(instant,    part) {
    split(instant, part, /[-T:Z]/)
    if (++part[4] > 23) { part[4] = 0; part[3]++ }
    if (part[3] + 0 > days_in(part[1] + 0, part[2] + 0)) { part[3] = 1; part[2]++ }
    if (part[2] + 0 > 12) { part[2] = 1; part[1]++ }
    return sprintf("%04d-%02d-%02dT%02d:%02d:%02dZ", part[1], part[2], part[3], part[4], part[5], part[6])
}
