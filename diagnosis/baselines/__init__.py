"""General classifiers, for any windows or table."""

METHODS = {
    "random_forest": "classical:RandomForest",
    "xgboost": "classical:XgBoost",
    "svm": "classical:Svm",
    "tree": "classical:DecisionTree",
    "knn": "classical:Knn",
    "neural_network": "networks:NeuralNetwork",
    "harmonic_network": "harmonic_network:HarmonicNetwork",
    "cnn": "networks:Cnn",
    "bilstm": "networks:BiLstm",
}
TABLES = {"summary": "summaries:summary_of"}
