/* Calls into another library through a lazily bound stub. */
int imported(int x);
int start(void);

int start(void) {
    return imported(1) + 1;
}
