# Sums the CSV of one run of onn-client into a row of the demo's table.
BEGIN { FS = ","; SHOWN = 10 }

NR > 1 {
    seconds += $(NF - 3); sent += $(NF - 2); received += $(NF - 1); trips += $NF
    # The label is the third cell. It and the first are quoted, and may hold commas.
    sub(/^"([^"]|"")*",[0-9]*,"/, "")
    match($0, /^([^"]|"")*/)
    label = substr($0, 1, RLENGTH)
    gsub(/""/, "\"", label)
    if (NR - 1 <= SHOWN) answers = answers (NR > 2 ? ", " : "") label
}

END {
    row = "%-4s  %-20s  %9s  %10s  %10s  %11s  %s\n"
    if (heading)
        printf row, "link", "protocol", "time", "sent", "received", "round trips", "answer"
    else
        printf row, toupper(link), name, sprintf("%.3f s", seconds), size(sent), size(received),
            sprintf("%.0f", trips), answers (NR - 1 > SHOWN ? " and " (NR - 1 - SHOWN) " more" : "")
}

function size(bytes) {
    return bytes < 1e6 ? sprintf("%.1f kB", bytes / 1e3) : sprintf("%.2f MB", bytes / 1e6)
}
