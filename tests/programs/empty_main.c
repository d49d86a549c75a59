/* Linked statically, this is a few hundred kilobytes of the C library. */
int main(void) {
    return 0;
}
