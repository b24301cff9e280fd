"""The usual headers in German, French, Spanish, Italian, Dutch, Portuguese, Polish and the Nordic languages.

Each role has tiers, as in `roles.py`. A header is also known without its accents.
"""

HEADERS = {
    "style": (
        "modell, modèle, modello, articolo, artículo, artigo, artykuł, référence, referencia, referência, riferimento,"
        "réf, estilo",
        "artikelnr, art nr, artikelcode, modellnummer, code article, réf article, référence article, código artículo,"
        "codice articolo, cod articolo, cod artículo, código artigo, varenummer, varenr",
        "produkt, prodotto, produto, vare",
    ),
    "sku": ("ugs, code barre, code barres, code ean, código de barras, codice a barre, streepjescode, kod ean",),
    "title": (
        "bezeichnung, artikelbezeichnung, artikelname, produktname, désignation, libellé, libellé article,"
        "nom du produit, nombre del producto, nome prodotto, nome do produto, productnaam, nazwa produktu, benämning",
        "beschreibung, descripción, descrizione, descrição, omschrijving, nazwa",
    ),
    "variant": ("variante, variación, variação, déclinaison, wariant",),
    "size": ("grösse, gr, pointure, tamanho, tam, rozmiar, storlek, størrelse, koko, velikost, misura",),
    "colour": ("coloris, cor, kolor, färg, farve, farge",),
    "group": (
        "artikelgruppe, produktgruppe, famille, familia, família, famiglia, groupe, grupo, gruppo, gruppe, groep,"
        "grupa, artikelgroep, productgroep, varugrupp, varegruppe, gruppo merceologico",
        "kategorie, catégorie, categoría, categorie, kategoria, kategori",
    ),
    "store": (
        "geschäft, laden, standort, boutique, point de vente, sucursal, punto de venta, negozio, punto vendita, winkel,"
        "filiaal, vestiging, loja, filial, sklep, butik, butikk",
    ),
    "date": (
        "data, dato, jour, día, giorno, dag, verkaufsdatum, bestelldatum, belegdatum, date de vente, date de commande,"
        "fecha de venta, fecha venta, fecha de pedido, data vendita, data ordine, data da venda, data venda,"
        "verkoopdatum, besteldatum, data sprzedaży",
    ),
    "week": ("kalenderwoche, semana, settimana, weeknummer, tydzień, vecka, uge, uke",),
    "month": ("monat, mois, mes, mese, maand, miesiąc, månad, måned",),
    "year": ("année, año, anno, jaar, rok, år",),
    "units": (
        "anzahl, stück, stückzahl, absatz, verkaufsmenge, verkaufte menge, quantité, qté, quantité vendue, qté vendue,"
        "unités, uds, unidades vendidas, cantidad vendida, quantità, qtà, quantità venduta, pezzi, stuks,"
        "aantal verkocht, quantidade, qtd, qtde, quantidade vendida, ilość, antal, antall",
        "verkauft, vendu, vendus, vendido, vendidos, venduto, venduti, verkocht",
    ),
    "returned": ("retouren, retourenmenge, retours, devoluciones, resi, devoluções, zwroty",),
    "cancelled": ("storniert, storno, annulé, annullato, anulado, cancelado, geannuleerd",),
    "stock": (
        "lagerbestand, existencias, inventario, giacenza, giacenze, voorraad, estoque, stan magazynowy, lagersaldo,"
        "beholdning",
    ),
    "opening_stock": (
        "stock initial, stock début, stock inicial, existencias iniciales, giacenza iniziale, beginvoorraad,"
        "estoque inicial, stan początkowy",
    ),
    "closing_stock": (
        "schlussbestand, stock final, stock fin, existencias finales, giacenza finale, eindvoorraad, estoque final,"
        "stan końcowy",
    ),
    "receipts": ("wareneingang, zugang, réceptions, entrées, entradas, carichi, ontvangsten, dostawy",),
    "price": ("verkaufspreis, prix de vente, prix unitaire, precio, prezzo, prijs, preço, cena, pris",),
    "cost": ("einkaufspreis, coût, prix d'achat, coste, costo, custo, inkoopprijs",),
    "brand": ("merk, marka, varumärke, marchio",),
    "category": ("categoría, categorie, kategoria, kategori",),
    "customer": (
        "kunden id, kundennr, numéro client, code client, id client, id cliente, código cliente, codice cliente,"
        "klantnummer",
        "klant, klient, kund",
    ),
    "order": ("bestellung, auftragsnummer, commande, numéro de commande, pedido, ordine, bestelling, ordernummer",),
    "reason": (
        "rückgabegrund, motif de retour, motif du retour, motivo de devolución, motivo del reso, motivo reso,"
        "retourreden, motivo da devolução",
        "grund, motivo, reden",
    ),
}
