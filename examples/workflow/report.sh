echo "The most visited pages of $1"
awk -F '\t' '{ print NR ". " $1 " (" $2 ")" }'
