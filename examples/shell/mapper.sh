#!/bin/sh
# Writes each word of the input on a line of its own. A line with no tab is all key.
tr 'A-Z' 'a-z' | tr -cs 'a-z' '\n' | sed '/^$/d'
