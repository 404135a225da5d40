function __weir_complete
    # For --flag=value, weir gives only the value.
    set -l flag (string match -r -- '^--[^=]*=' (commandline -ct))
    COMP_LINE=(commandline -cp | string join ' ') weir | string replace -r -- '^' "$flag"
end
complete -c weir -a '(__weir_complete)'
