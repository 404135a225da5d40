# weir completes its own commands and flags, and the shell completes files.
complete -o default -C weir weir
