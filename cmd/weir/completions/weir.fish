complete -c weir -a '(COMP_LINE=(commandline -cp) weir)'
