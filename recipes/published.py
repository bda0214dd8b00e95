"""The figures in Miyato, Dai & Goodfellow (ICLR 2017), arXiv:1605.07725, and Howard & Ruder (ACL 2018)."""

NAMES = {"imdb": "IMDB", "elec": "Elec", "rcv1": "RCV1", "rt": "Rotten Tomatoes", "dbpedia": "DBpedia"}
NAMES |= {"trec": "TREC-6", "ag_news": "AG News", "yelp_polarity": "Yelp polarity", "yelp_full": "Yelp full"}
TABLE_NUMBERS = {"imdb": 2, "elec": 4, "rcv1": 4, "rt": 5, "dbpedia": 6}

# Labelled training, test and unlabelled documents.
DOCUMENTS = {
    "imdb": (25_000, 25_000, 50_000),
    "elec": (24_792, 24_897, 197_025),
    "rcv1": (15_564, 49_838, 668_640),
    "rt": (9_596, 1_066, 7_911_684),
    "dbpedia": (560_000, 70_000, 0),
    "trec": (5_452, 500, 0),
    "ag_news": (120_000, 7_600, 0),
    "yelp_polarity": (560_000, 38_000, 0),
    "yelp_full": (650_000, 50_000, 0),
}

# Test error in percent, by the rows of paper.py.
ERRORS = {
    "imdb": {
        "unnormalized": 7.33,
        "baseline": 7.39,
        "rp": 7.20,
        "vrp": 6.78,
        "at": 6.21,
        "vat": 5.91,
        "atvat": 6.09,
        "vat_bidir": 5.91,
        "atvat_bidir": 6.02,
    },
    "elec": {
        "baseline": 6.24,
        "at": 5.61,
        "vat": 5.54,
        "atvat": 5.40,
        "vat_bidir": 5.55,
        "atvat_bidir": 5.45,
    },
    "rcv1": {
        "baseline": 7.40,
        "at": 7.12,
        "vat": 7.05,
        "atvat": 6.97,
        "vat_bidir": 6.71,
        "atvat_bidir": 6.68,
    },
    "rt": {"baseline": 17.9, "at": 16.8, "vat": 19.1, "atvat": 16.6},
    "dbpedia": {"unnormalized": 0.87, "baseline": 0.90, "rp": 0.85, "at": 0.79, "vat": 0.76},
}

_ELEC_AND_RCV1 = {
    "Transductive SVM (Johnson & Zhang 2015b)": (16.41, 10.77),
    "NBLM (Johnson & Zhang 2015a)": (8.11, 13.97),
    "One-hot CNN, pretrained CNN embeddings (Johnson & Zhang 2015b)": (6.27, 7.71),
    "One-hot CNN, pretrained CNN and bi-LSTM embeddings (Johnson & Zhang 2016b)": (5.87, 7.15),
    "One-hot bi-LSTM, the same embeddings (Johnson & Zhang 2016b)": (5.55, 8.52),
}
OTHER_WORK = {
    "imdb": {
        "Full + unlabelled + bag of words (Maas et al. 2011)": 11.11,
        "Transductive SVM (Johnson & Zhang 2015b)": 9.99,
        "NBSVM, bigrams (Wang & Manning 2012)": 8.78,
        "Paragraph vectors (Le & Mikolov 2014)": 7.42,
        "SA-LSTM (Dai & Le 2015)": 7.24,
        "One-hot bi-LSTM, pretrained embeddings (Johnson & Zhang 2016b)": 5.94,
    },
    "elec": {name: elec for name, (elec, _) in _ELEC_AND_RCV1.items()},
    "rcv1": {name: rcv1 for name, (_, rcv1) in _ELEC_AND_RCV1.items()},
    "rt": {
        "NBSVM, bigrams (Wang & Manning 2012)": 20.6,
        "CNN with word2vec (Kim 2014)": 18.5,
        "AdaSent with word2vec (Zhao et al. 2015)": 16.9,
        "SA-LSTM with Amazon reviews (Dai & Le 2015)": 16.7,
    },
    "dbpedia": {
        "Bag of words (Zhang et al. 2015)": 3.57,
        "Large character CNN (Zhang et al. 2015)": 1.73,
        "SA-LSTM, words (Dai & Le 2015)": 1.41,
        "N-gram TF-IDF (Zhang et al. 2015)": 1.31,
        "SA-LSTM, characters (Dai & Le 2015)": 1.19,
        "Word CNN (Johnson & Zhang 2016a)": 0.84,
    },
}

# Table 3, on IMDB: the ten nearest words by cosine distance.
NEIGHBOURS = {
    "good": {
        "baseline": "great decent bad excellent Good fine nice interesting solid entertaining",
        "rp": "great decent excellent nice Good bad fine interesting entertaining solid",
        "at": "decent great nice fine entertaining interesting Good excellent solid cool",
        "vat": "decent great nice fine entertaining interesting Good cool enjoyable excellent",
    },
    "bad": {
        "baseline": "terrible awful horrible good Bad BAD poor stupid Horrible horrendous",
        "rp": "terrible awful horrible good poor BAD Bad stupid Horrible horrendous",
        "at": "terrible awful horrible poor BAD stupid Bad laughable lame Horrible",
        "vat": "terrible awful horrible poor BAD stupid Bad laughable lame Horrible",
    },
}
# From the text beside it: the two words' distance, the rank of bad around good, and of good around bad.
GOOD_AND_BAD = {"baseline": (0.361, 3, 4), "rp": (0.377, 6, 4), "at": (0.463, 19, 36), "vat": (0.464, 21, 36)}

# Howard & Ruder's Tables 2 and 3: test error in percent, with both directions.
ULMFIT = {
    "imdb": 4.6,
    "trec": 3.6,
    "ag_news": 5.01,
    "dbpedia": 0.80,
    "yelp_polarity": 2.16,
    "yelp_full": 29.98,
}
_LARGE_SETS = ("ag_news", "dbpedia", "yelp_polarity", "yelp_full")
BESIDE_ULMFIT = {
    "CoVe (McCann et al. 2017)": {"imdb": 8.2, "trec": 4.2},
    "One-hot LSTM (Johnson & Zhang 2016)": {"imdb": 5.9},
    "Tree-based CNN (Mou et al. 2015)": {"trec": 4.0},
    "LSTM-CNN (Zhou et al. 2016)": {"trec": 3.9},
    "Character CNN (Zhang et al. 2015)": dict(zip(_LARGE_SETS, (9.51, 1.55, 4.88, 37.95), strict=True)),
    "CNN (Johnson & Zhang 2016)": dict(zip(_LARGE_SETS, (6.57, 0.84, 2.90, 32.39), strict=True)),
    "DPCNN (Johnson & Zhang 2017)": dict(zip(_LARGE_SETS, (6.87, 0.88, 2.64, 30.58), strict=True)),
}
# Their Tables 4, 6 and 7: validation error on TREC-6, forward only, by the rows of ulmfit.py.
TREC_ABLATIONS = {
    "ulmfit": 5.69,
    "no_general": 10.67,
    "lm_untuned": 6.38,
    "lm_full": 6.54,
    "lm_discr": 6.36,
    "scratch": 13.36,
    "full": 6.86,
    "full_discr": 6.21,
    "last": 16.09,
    "chain_thaw": 6.71,
    "gradual": 6.86,
    "gradual_discr": 5.86,
    "gradual_stlr": 6.02,
    "gradual_cosine": 6.38,
}
