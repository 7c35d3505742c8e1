"""The chapter on the kernel-weighted SVM."""
