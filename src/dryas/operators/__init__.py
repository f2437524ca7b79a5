"""What runs inside a task: steps over batches of records, and the folds that end them."""
