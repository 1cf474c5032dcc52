"""Stands in for `tensorflow.tools.docs.doc_controls`, whose marks only Google's site reads."""

from typing import TypeVar

T = TypeVar("T")


def do_not_generate_docs(obj: T) -> T:
    return obj


do_not_doc_inheritable = do_not_doc_in_subclasses = do_not_generate_docs
doc_in_current_and_subclasses = doc_private = for_subclass_implementers = do_not_generate_docs
set_deprecated = do_not_generate_docs
