module tailspool

go 1.23
