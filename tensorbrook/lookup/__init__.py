"""Tables from keys to values."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.lookup.initializers import (
        KeyValueTensorInitializer as KeyValueTensorInitializer,
        TextFileIndex as TextFileIndex,
        TextFileInitializer as TextFileInitializer,
    )
    from tensorbrook._src.library.lookup.tables import (
        StaticHashTable as StaticHashTable,
        StaticVocabularyTable as StaticVocabularyTable,
    )
    from tensorbrook.lookup import (
        experimental as experimental,
    )

__getattr__, __dir__ = lazy_exports(__name__)
