module callback
