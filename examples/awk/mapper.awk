# Writes each word of the input with a count of 1.
{
    count = split(tolower($0), words, /[^a-z]+/)
    for (i = 1; i <= count; i++)
        if (words[i] != "") print words[i] "\t" 1
}
